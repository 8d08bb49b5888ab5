/** The masthead and the navigation around every screen. */
import {
  Badge,
  Button,
  Label,
  Masthead,
  MastheadBrand,
  MastheadContent,
  MastheadMain,
  MastheadToggle,
  Nav,
  NavItem,
  NavList,
  Page,
  PageSidebar,
  PageSidebarBody,
  PageToggleButton,
  SkipToContent,
} from "@patternfly/react-core";
import type { MouseEvent, ReactNode } from "react";
import { askingRows } from "../view/asking-rows.ts";
import { type Fleet, isLive, useFleet, useRows } from "./data/feed.ts";
import { linkTo } from "./data/place.ts";
import { switchTheme, useIsDark } from "./data/theme.ts";
import { MoonIcon, SunIcon, UserIcon } from "./parts/icons.ts";
import { number } from "./parts/layout.tsx";

export const MAIN = "main";

const SCREENS = { overview: "Overview", racks: "Racks", asking: "Asking to join", pools: "Pools" };

export function Frame({ screen, children }: { screen: string; children: ReactNode }): ReactNode {
  // The fragment holds the view, so the link must not be followed.
  const skip = (event: MouseEvent) => {
    event.preventDefault();
    document.getElementById(MAIN)?.focus();
  };
  return (
    <Page
      isManagedSidebar
      isContentFilled
      mainContainerId={MAIN}
      masthead={<Top />}
      sidebar={<Navigation current={screen} />}
      skipToContent={
        <SkipToContent href={`#${MAIN}`} onClick={skip}>
          Skip to content
        </SkipToContent>
      }
    >
      {children}
    </Page>
  );
}

function Top(): ReactNode {
  const cluster = useFleet((fleet) => fleet.cluster);
  const access = useFleet((fleet) => fleet.access);
  const isDark = useIsDark();
  return (
    <Masthead display={{ default: "inline" }}>
      <MastheadMain>
        <MastheadToggle>
          <PageToggleButton isHamburgerButton aria-label="Navigation" />
        </MastheadToggle>
        <MastheadBrand>
          <a className="rc-brand" href={linkTo("overview")}>
            <img src="/logo.svg" alt="" width={28} height={28} />
            Rollcall
          </a>
        </MastheadBrand>
      </MastheadMain>
      <MastheadContent className="rc-top">
        <span className="rc-subtle rc-wide-only" title={cluster && `Context ${cluster.context}`}>
          {cluster?.server}
        </span>
        <span role="status" aria-label="Connection">
          <Pulse />
        </span>
        {access && (
          <span className="rc-inline rc-wide-only">
            <UserIcon /> {access.user}
            {access.actions.length === 0 && <Label isCompact>Read-only</Label>}
          </span>
        )}
        <Button
          variant="plain"
          icon={isDark ? <SunIcon /> : <MoonIcon />}
          aria-label={`Switch to the ${isDark ? "light" : "dark"} theme`}
          onClick={switchTheme}
        />
      </MastheadContent>
    </Masthead>
  );
}

function pulseOf(fleet: Fleet): "Live" | "Connecting" | "Not live" {
  if (isLive(fleet)) return "Live";
  const isConnecting = fleet.feed === "connecting" || (fleet.feed === "open" && fleet.link?.state === "connecting");
  return isConnecting ? "Connecting" : "Not live";
}

function Pulse(): ReactNode {
  const pulse = useFleet(pulseOf);
  const status = ({ Live: "success", Connecting: undefined, "Not live": "danger" } as const)[pulse];
  return (
    <Label variant="outline" status={status}>
      {pulse}
    </Label>
  );
}

function Navigation({ current }: { current: string }): ReactNode {
  const asking = askingRows(useRows()).length;
  return (
    <PageSidebar>
      <PageSidebarBody>
        <Nav aria-label="Screens">
          <NavList>
            {Object.entries(SCREENS).map(([screen, title]) => (
              <NavItem key={screen} to={linkTo(screen)} isActive={screen === current}>
                {title} {screen === "asking" && asking > 0 && <Badge>{number(asking)}</Badge>}
              </NavItem>
            ))}
          </NavList>
        </Nav>
      </PageSidebarBody>
    </PageSidebar>
  );
}
