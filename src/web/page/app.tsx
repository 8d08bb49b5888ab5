import { type ReactNode, useEffect, useRef } from "react";
import { Dialogs } from "./actions/dialogs.tsx";
import { useFleet } from "./data/feed.ts";
import { usePlace } from "./data/place.ts";
import { Frame, MAIN } from "./frame.tsx";
import { Asking } from "./screens/asking.tsx";
import { HostScreen } from "./screens/host.tsx";
import { NoFleet, OutageBanner } from "./screens/obstacles.tsx";
import { Overview } from "./screens/overview.tsx";
import { Pools } from "./screens/pools.tsx";
import { Racks } from "./screens/racks.tsx";

export function App(): ReactNode {
  const { screen, query } = usePlace();
  const name = query.get("name") ?? "";
  const hasFleet = useFleet(({ rows }) => rows !== undefined);
  useFocusOnArrival(`${screen} ${name}`);
  return (
    <Frame screen={screen === "host" ? "racks" : screen}>
      {hasFleet && <OutageBanner />}
      {hasFleet ? screenFor(screen, name) : <NoFleet />}
      <Dialogs />
    </Frame>
  );
}

function screenFor(screen: string, name: string): ReactNode {
  switch (screen) {
    case "racks":
      return <Racks />;
    case "host":
      return <HostScreen key={name} name={name} />;
    case "asking":
      return <Asking />;
    case "pools":
      return <Pools />;
    default:
      return <Overview />;
  }
}

/** The link that led here is gone, so the keyboard goes on from the top of the new screen. */
function useFocusOnArrival(place: string): void {
  const last = useRef(place);
  useEffect(() => {
    if (last.current === place) return;
    last.current = place;
    const main = document.getElementById(MAIN);
    main?.focus({ preventScroll: true });
    main?.scrollTo(0, 0);
  }, [place]);
}
