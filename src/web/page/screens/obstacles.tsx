/** What the page says when it has no fleet to show, or only an old one. */
import { Alert, Bullseye, PageSection } from "@patternfly/react-core";
import type { ReactNode } from "react";
import { ApplyButton } from "../actions/buttons.tsx";
import { type Fleet, useFleet } from "../data/feed.ts";
import { DisconnectedIcon, DownloadIcon, KeyIcon, LockIcon, ServerIcon } from "../parts/icons.ts";
import { Notice } from "../parts/layout.tsx";
import { Time } from "../parts/time.tsx";

const OBSTACLES = {
  refused: {
    title: "This link does not open the fleet",
    icon: KeyIcon,
    advice: "Each run of the command has a token of its own. Open the whole URL that it printed, or run it again.",
    command: "rollcall ui",
  },
  stopped: {
    title: '"rollcall ui" does not answer',
    icon: DisconnectedIcon,
    advice: "If the command has ended, run it again and open the URL that it prints.",
    command: "rollcall ui",
  },
  lost: {
    title: "The cluster does not answer",
    icon: DisconnectedIcon,
    advice: "Check that the cluster is up and that this machine can reach it. This page keeps trying.",
    command: undefined,
  },
  stalled: {
    title: "Rollcall's controller is not running",
    icon: DisconnectedIcon,
    advice: "Your role sees the fleet through the controller. This page goes on by itself when that is back.",
    command: "rollcall doctor",
  },
  loggedOut: {
    title: "The cluster does not accept your login",
    icon: LockIcon,
    advice: "Log in again in a terminal, as the same user. This page then goes on by itself.",
    command: "oc login",
  },
  forbidden: {
    title: "You may not see the fleet",
    icon: LockIcon,
    advice:
      "Ask a cluster administrator for the role rollcall-viewer or rollcall-operator. This page notices when you have it.",
    command: "oc adm policy add-cluster-role-to-user rollcall-viewer USER",
  },
  notInstalled: {
    title: "Rollcall is not installed on this cluster",
    icon: DownloadIcon,
    advice: "Install it, and this page goes on by itself. If you meant another cluster, pass --context to the command.",
    command: "rollcall install",
  },
};

function obstacleOf({ feed, link }: Fleet): keyof typeof OBSTACLES | undefined {
  if (feed === "refused") return "refused";
  if (feed === "lost") return "stopped";
  return link !== undefined && "cause" in link ? link.state : undefined;
}

function useObstacle() {
  const name = useFleet(obstacleOf);
  const link = useFleet((fleet) => (fleet.feed === "open" ? fleet.link : undefined));
  const { cause, since } = link !== undefined && "cause" in link ? link : {};
  return name && { name, ...OBSTACLES[name], cause, since };
}

export function NoFleet(): ReactNode {
  const obstacle = useObstacle();
  return (
    <PageSection isFilled hasBodyWrapper={false}>
      <Bullseye>
        {obstacle === undefined ? (
          // A spinner would be drawn many times a second, with the CPU that the first view is waiting for.
          <Notice isWhole title="Reading the fleet" icon={ServerIcon}>
            This takes a moment.
          </Notice>
        ) : (
          <Notice isWhole {...obstacle} cause={obstacle.name === "notInstalled" ? undefined : obstacle.cause}>
            {obstacle.advice}
          </Notice>
        )}
      </Bullseye>
    </PageSection>
  );
}

export function OutageBanner(): ReactNode {
  const obstacle = useObstacle();
  if (obstacle === undefined) return undefined;
  const { title, advice, cause, since } = obstacle;
  return (
    <div className="rc-outage" role="alert">
      <Alert isInline variant="danger" title={title} component="div">
        <p>
          {since === undefined ? (
            "What you see is out of date."
          ) : (
            <>
              What you see is from <Time at={since} />.
            </>
          )}{" "}
          {advice}
        </p>
        {cause && <p className="rc-small rc-subtle rc-wrap">{cause}</p>}
      </Alert>
    </div>
  );
}

export function NoHosts(): ReactNode {
  const mayApply = useFleet(({ access }) => access?.actions.includes("apply"));
  return (
    <Notice
      title="No hosts yet"
      icon={ServerIcon}
      command="rollcall inventory apply hosts.csv"
      actions={mayApply && <ApplyButton variant="primary" />}
    >
      List your hosts in a file that has a name and a serial for each, and{" "}
      {mayApply ? "apply it here or in a terminal" : "have an operator apply it"}. Then power them on. A host that asks
      to join without being listed appears here too.
    </Notice>
  );
}
