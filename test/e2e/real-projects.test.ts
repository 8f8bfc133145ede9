import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { byIteration, COMMIT, git, installation, outcomes, writeFiles } from "../support/pawl.ts";

const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

describe.skipIf(!hasDocker).concurrent("real projects, in containers", () => {
  const registry = npm(".", "config", "get", "registry");
  const site = installation({
    devbox: { kind: "docker" },
    env: async () => ({ DOCKER_HOST: dockerHost, npm_config_registry: registry }),
  });

  it("mends a bug in the published minimist, with its own suite as the gate", async () => {
    const download = site.folder();
    execFileSync("tar", ["xzf", npm(download, "pack", "--silent", "minimist@1.2.8")], { cwd: download });
    const dir = join(download, "package");
    const [right, wrong] = ["setArg(key, false, arg);", "setArg(key, true, arg);"];
    const source = readFileSync(join(dir, "index.js"), "utf8");
    expect(source.split(right)).toHaveLength(2);
    const manifest = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
    // Its linters and release tools would add a minute, and the suite needs only its runner.
    manifest.devDependencies = { tape: manifest.devDependencies.tape };
    writeFiles(dir, { "index.js": source.replace(right, `${wrong} // no-`), "package.json": JSON.stringify(manifest) });
    for (const args of [
      ["init", "-q", "-b", "main"],
      ["add", "-A"],
      ["commit", "-qm", "Start"],
    ])
      git(dir, ...args);

    const record = await site.run({
      goal: "--no-x should set x to false.",
      repo: dir,
      devbox: {
        image: images.node,
        install: "npm install --no-audit --no-fund --ignore-scripts",
        installEnv: ["npm_config_registry"],
        allowHosts: [new URL(registry).host],
      },
      gates: [{ kind: "tests-pass", command: "npx tape 'test/**/*.js'" }],
      maker: byIteration(
        `sed -i 's|${wrong} // no-|setArg(key, null, arg); // no-|' index.js; ${COMMIT}`,
        `sed -i 's|setArg(key, null, arg); // no-|${right}|' index.js; npx tape 'test/**/*.js' | tail -4; ${COMMIT}`,
      ),
    });

    expect([outcomes(record), record.reason]).toEqual([["red", "verified"], expect.any(String)]);
    expect(record.iterations[0].gates[0].output).toMatch(/# fail +[1-9]/);
    expect(record.iterations[1].gates[0].output).toMatch(/# tests 1\d\d\n# pass +1\d\d\n\n# ok/);
    expect(git(dir, "diff", "--name-only", "main", record.branch)).toBe("index.js");
    expect(git(dir, "show", `${record.branch}:index.js`)).toBe(source.trim());
  });

  it("grades a Python project with a src layout and a non-editable install on the maker's code", async () => {
    // Every version of the module has the same size, so only its time can tell a build that it has changed.
    const module = (operator) => `def add(a, b):\n    return a ${operator} b\n`;
    const write = (operator) => `printf '${module(operator)}' > src/calc/__init__.py; ${COMMIT}`;
    const record = await site.run({
      repo: site.repo({
        "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n\n[project]\nname = "calc"\nversion = "1.0"\n',
        "src/calc/__init__.py": module("-"),
        "tests/test_add.py":
          'import calc\n\ndef test_add():\n    assert "site-packages" in calc.__file__\n    assert calc.add(2, 3) == 5\n',
      }),
      devbox: {
        image: images.python,
        install: "python3 -m venv --system-site-packages --without-pip /opt/venv",
        setup: "/opt/venv/bin/python -m pip install -q --no-index --no-build-isolation .",
      },
      gates: [
        { kind: "tests-pass", command: "/opt/venv/bin/python -m pytest -q --junitxml=junit.xml", report: "junit.xml" },
      ],
      maker: byIteration(write("*"), write("+")),
    });
    expect([outcomes(record), record.reason]).toEqual([["red", "verified"], expect.any(String)]);
    expect(record.iterations[0].gates[0].output).toContain("assert 6 == 5");
    expect(record.iterations[1].files.map(({ path }) => path)).toEqual(["src/calc/__init__.py"]);
  });
});
