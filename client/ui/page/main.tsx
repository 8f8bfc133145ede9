import { render } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { isLive, STATES } from "../../words.ts";
import { call, type Output } from "./core/call.ts";
import { keepFocus } from "./core/focus.ts";
import { type Live, refresh, useAction, useLive } from "./core/live.ts";
import { href, type Route, useRoute } from "./core/route.ts";
import { InboxPage } from "./inbox.tsx";
import { LoopPage } from "./loop/page.tsx";
import { LoopsPage } from "./loops.tsx";
import { NewLoopPage } from "./new-loop.tsx";
import { Do } from "./parts/buttons.tsx";
import { Empty, Problem } from "./parts/frames.tsx";
import { Message } from "./parts/text.tsx";
import { Watched } from "./parts/watched.tsx";
import { PlansPage } from "./plan/list.tsx";
import { PlanPage } from "./plan/page.tsx";
import { StandingsPage } from "./standing/list.tsx";
import { StandingPage } from "./standing/page.tsx";

export type Home = Output<"home">;

const SECTIONS = { loops: "Loops", inbox: "Inbox", plans: "Plans", standing: "Standing" };

function App() {
  const route = useRoute();
  const home = useLive("home", {}, { everyMs: 2000 });
  const main = useRef<HTMLElement>(null);
  const [section = "loops"] = route.path;
  const place = route.path.join("/");
  const first = useRef(place);
  useEffect(() => {
    if (place === first.current) return;
    first.current = "none";
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  const waiting = home.data?.inbox.length ?? 0;
  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <img src="/icon.svg" alt="" />
          <span class="word">Pawl</span>
        </a>
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([name, title]) => (
            <a
              key={name}
              href={href([name])}
              aria-current={name === (section === "new" ? "loops" : section) ? "page" : undefined}
            >
              {title}
              {name === "inbox" && waiting > 0 && <span class="count">{waiting}</span>}
            </a>
          ))}
        </nav>
        <span class="unseen" role="status">
          {waiting > 0 && `${waiting} in the inbox`}
        </span>
        {(home.data || home.error) && (
          <span class="link end" role="status">
            <span class={`dot ${home.error ? "bad" : "good"}`} />
            <span class="word">{home.error ? "Stale" : "Live"}</span>
          </span>
        )}
      </header>
      <Banner home={home} />
      <main ref={main} tabIndex={-1} class={home.error ? "stale" : ""}>
        {home.error?.status === 401 ? (
          <Empty title="This page needs its link">
            <Message text="Open the address that `pawl ui` printed. Each run of it makes a new one." />
          </Empty>
        ) : (
          <Page key={place} route={route} home={home} />
        )}
      </main>
    </>
  );
}

function Page({ route: { path, query }, home }: { route: Route; home: Live<Home> }) {
  const [failure] = useErrorBoundary();
  if (failure) return <Problem text={`This view failed: ${failure.message}. Reload the page to try again.`} />;
  const [section = "loops", id] = path;
  const props = { query, home: home.data };
  const One = section === "loops" ? LoopPage : section === "plans" && PlanPage;
  if (id && One) return <Watched id={id}>{(revision) => <One id={id} revision={revision} {...props} />}</Watched>;
  if (section === "loops") return <LoopsPage {...props} />;
  if (section === "plans") return <PlansPage {...props} />;
  if (section === "standing") return id ? <StandingPage id={id} /> : <StandingsPage />;
  if (section === "new") return <NewLoopPage />;
  if (section === "inbox") return <InboxPage query={query} home={home} />;
  return (
    <Empty title="There is no such page">
      <a href="#/">See all loops</a>
    </Empty>
  );
}

function Banner({ home: { data, error } }: { home: Live<Home> }) {
  const action = useAction();
  const heardAt = useRef("");
  if (!error) heardAt.current = new Date().toLocaleTimeString("en-GB");
  if (!data || error?.status === 401) return null;
  if (error) {
    return (
      <div class="banner bad" role="alert">
        <span>
          <Message text={`${error.message} This is how things stood at ${heardAt.current}. Reconnecting…`} />
        </span>
      </div>
    );
  }
  if (!data.down || !STATES.some((state) => isLive(state) && data.counts[state])) return null;
  return (
    <div class="banner warn" role="alert">
      <span>{action.problem ?? "The stack is down, so loops stand still."}</span>
      <Do action={action} label="Start it" work={() => call("up", {})} />
    </div>
  );
}

document.addEventListener("visibilitychange", refresh);
keepFocus();
render(<App />, document.body);
