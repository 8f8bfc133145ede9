import type { PatternName } from "./pattern-names.ts";

/** The project's `devbox` and `gates`, each as YAML. */
export interface ProjectKeys {
  devbox: string;
  gates: string;
  /** Such as "Python with pip". */
  title?: string;
}

interface Pattern {
  goal: string;
  keys(project: ProjectKeys): string;
}

const TESTS = '["test/", "tests/", "__tests__/", "*.test.*", "*.spec.*", "*_test.*", "test_*.py"]';

const SWEEPS: Record<string, string> = {
  "Node with npm": `# A pull request for each security or patch update. Majors go to a person.
triage: { source: [npm-audit, npm-outdated] }`,
  "Python with pip": `# A pull request for each patch update of what the requirements files pin with ==. Majors go to a person.
triage: { source: pip-outdated }`,
};
const NO_SWEEP = `# The built-in sources read npm and pip only. Give a command that prints a line for each update, such as
#   { "key": "left-pad", "version": "1.0.1", "goal": "Update left-pad to 1.0.1." }
triage:`;

const PATTERNS: Record<PatternName, Pattern> = {
  "pr-babysitter": {
    goal: "Get this pull request ready to merge. Keep to what its author set out to do, and weaken no test.",
    keys: ({ devbox, gates }) => `
# Red checks, and new review comments from people with write access. Forks are left alone.
schedule: 10m
triage: { source: pull-requests }

# The fix goes on the pull request's own branch, if it is one of these.
branches: ["**", "!release/**", "!pawl/**"]

${devbox}

${gates}

policy:
  denylist: [CODEOWNERS]`,
  },

  "ci-sweeper": {
    goal: "The base branch is red. Find the cause and mend it, with the smallest change.",
    keys: ({ devbox, gates }) => `
schedule: 15m
triage: { source: base-checks }

${devbox}

${gates}

# The tests are graded as they are on the base, whatever the maker does to them.
policy:
  pinned: ${TESTS}`,
  },

  "dependency-sweeper": {
    goal: "Update one dependency, and change nothing else unless the update needs it.",
    keys: ({ devbox, gates, title = "" }) => `
schedule: "0 6 * * 1-5"
${SWEEPS[title] ?? NO_SWEEP}

# Packages that always go to a person, such as "npm/@aws-sdk/*" or "pip/django".
escalate: []

# A changed manifest or lockfile is installed afresh before the gates run.
${devbox}

${gates}

policy:
  pinned: ${TESTS}`,
  },

  "daily-triage": {
    goal: "What is broken for users comes first, and then what blocks other people's work.",
    keys: ({ devbox }) => `
# A line for each new item goes to the channels in settings.yaml.
schedule: "0 8 * * 1-5"
timeZone: UTC
triage: { source: [base-checks, pull-requests, issues] }

# With true, a model puts what is new in order. That costs a short turn.
rank: false

${devbox}`,
  },

  "sql-self-heal": {
    goal: "A query fails or is too slow. Rewrite its file so that it gives the result that it was meant to give.",
    keys: () => `
# Items are brought by a webhook or \`pawl standing bring\`. The key is the query's file:
#   { "key": "queries/orders.sql", "version": "42703", "goal": "ERROR: column total does not exist" }
triage: { source: events }
# How soon an attempt that failed is tried again.
schedule: 15m

# The maker can read CHECK_DATABASE_URL too. Give it a role that can only read, on a copy of the database,
# and put that Postgres on a Docker network with no route to the host:
#   docker network create --internal -o com.docker.network.bridge.inhibit_ipv4=true pawl-sql
devbox:
  install: apt-get update && apt-get install -y postgresql-client
  network: pawl-sql
  env: [CHECK_DATABASE_URL]

gates:
  - kind: eval-script
    label: query
    command: |
      case $PAWL_ITEM in *.sql) ;; *) echo "The item's key is no .sql file."; exit 1 ;; esac
      query=$(cat -- "$PAWL_ITEM") || exit
      psql -X -q -o /dev/null -v ON_ERROR_STOP=1 -v query="$query" -d "$CHECK_DATABASE_URL" <<'SQL'
      begin read only;
      set local statement_timeout = '10s';
      select set_config('pawl.query', :'query', true);
      do $check$
      declare
        max_cost constant numeric := 10000;
        max_rows constant integer := 1000;
        query constant text := current_setting('pawl.query');
        plan json;
        each_row record;
        seen integer := 0;
      begin
        -- A loop reads through a cursor, which refuses more than one statement.
        for plan in execute 'explain (format json) ' || query loop
          if (plan #>> '{0,Plan,Total Cost}')::numeric > max_cost then
            raise 'The plan costs %, and the ceiling is %.', plan #>> '{0,Plan,Total Cost}', max_cost;
          end if;
        end loop;
        for each_row in execute query loop
          seen := seen + 1;
          exit when seen >= max_rows;
        end loop;
      end $check$;
      SQL
  - kind: agent-check
    label: meaning
    assertion: The query still answers the question that it was written for, with the same columns and filters.

policy:
  pinned: [schema.sql, migrations/]`,
  },

  "out-of-sample": {
    goal: "Raise the score with a change that holds for data that you have not seen.",
    keys: ({ devbox }) => `
# Bring \`./score FOLDER\`, which prints one number for the data in a folder, and two such folders:
# data/train in the repository, and held-out beside it. The target here is 0.9.
schedule: 1d
triage: |
  score=$(./score data/train) || exit
  if awk -v score="$score" 'BEGIN { exit !(score + 0 < 0.9) }'; then
    printf '{"key":"score","version":"0.9","goal":"./score data/train gives %s. Raise that to 0.9."}\\n' "$score"
  fi

${devbox}

gates:
  - kind: eval-script
    label: in-sample
    command: ./score data/train | awk '{ print; met = $1 + 0 >= 0.9 } END { exit !met }'
  # The maker never sees this data or this gate's output, so an answer that only fits the sample fails here.
  - kind: eval-script
    label: out-of-sample
    command: ./score held-out | awk '{ print; met = $1 + 0 >= 0.9 } END { exit !met }'
    holdout: ../held-out

policy:
  pinned: [/score, /data/]`,
  },
};

/** A standing file. `yaml` writes a mapping, so that text of the owner's stays text. */
export function patternText(
  pattern: PatternName,
  given: ProjectKeys & { name: string; goal?: string },
  yaml: (value: object) => string,
): string {
  const { goal, keys } = PATTERNS[pattern];
  return `${yaml({ name: given.name, goal: given.goal ?? goal })}

# report changes nothing, assisted asks before it pushes, and unattended does not ask.
# \`pawl readiness\` says which are earned. To move up, edit this and add the file again.
autonomy: report
${keys(given)}

# The daily amount is for all its loops together. The other limits are for each loop.
maxLoopsPerTick: 2
budget:
  maxIterations: 5
  maxCostUsdTotal: 10
  maxCostUsdDaily: 25
`;
}
