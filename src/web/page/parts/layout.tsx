/** The pieces that every screen is put together from. */
import {
  Card,
  CardBody,
  CardHeader,
  CardTitle,
  ClipboardCopy,
  Content,
  EmptyState,
  EmptyStateActions,
  EmptyStateBody,
  EmptyStateFooter,
  PageSection,
  Title,
} from "@patternfly/react-core";
import { type ComponentType, type ReactNode, useEffect } from "react";
import { linkToHost } from "../data/place.ts";

function useTitle(title: string | undefined): void {
  useEffect(() => {
    if (title !== undefined) document.title = `${title} · Rollcall`;
  }, [title]);
}

interface ScreenProps {
  readonly title: string;
  readonly above?: ReactNode;
  readonly beside?: ReactNode;
  readonly summary?: ReactNode;
  readonly actions?: ReactNode;
  readonly children: ReactNode;
}

export function Screen({ title, above, beside, summary, actions, children }: ScreenProps): ReactNode {
  useTitle(title);
  return (
    <PageSection className="rc-screen" hasBodyWrapper={false} isFilled>
      {above}
      <header className="rc-heading">
        <div>
          <div className="rc-inline">
            <Title headingLevel="h1" size="2xl" className="rc-wrap">
              {title}
            </Title>
            {beside}
          </div>
          {summary && <p className="rc-subtle">{summary}</p>}
        </div>
        {actions && <div className="rc-inline">{actions}</div>}
      </header>
      {children}
    </PageSection>
  );
}

interface PanelProps {
  readonly title: ReactNode;
  /** The region's name, if the title is more than text. */
  readonly name?: string;
  readonly aside?: ReactNode;
  readonly children: ReactNode;
}

export function Panel({ title, name, aside, children }: PanelProps): ReactNode {
  return (
    <Card component="section" aria-label={typeof title === "string" ? title : name} className="rc-panel">
      <CardHeader>
        <div className="rc-heading">
          <CardTitle component="h2">{title}</CardTitle>
          {aside && <div className="rc-inline">{aside}</div>}
        </div>
      </CardHeader>
      <CardBody>{children}</CardBody>
    </Card>
  );
}

interface NoticeProps {
  readonly title: string;
  readonly icon: ComponentType;
  readonly status?: "danger" | "warning" | "success" | undefined;
  /** Whether it stands in place of a whole screen. */
  readonly isWhole?: boolean;
  readonly command?: string | undefined;
  readonly cause?: string | undefined;
  readonly actions?: ReactNode;
  readonly children: ReactNode;
}

/** Says why there is nothing to show, and what to do next. */
export function Notice({ title, icon, status, isWhole, command, cause, actions, children }: NoticeProps): ReactNode {
  useTitle(isWhole ? title : undefined);
  return (
    <EmptyState titleText={title} headingLevel={isWhole ? "h1" : "h2"} icon={icon} status={status} variant="lg">
      <EmptyStateBody className="rc-stack">
        <Content component="p">{children}</Content>
        {command && <Command text={command} />}
        {cause && <p className="rc-small rc-wrap">{cause}</p>}
      </EmptyStateBody>
      {actions && (
        <EmptyStateFooter>
          <EmptyStateActions>{actions}</EmptyStateActions>
        </EmptyStateFooter>
      )}
    </EmptyState>
  );
}

export function Command({ text }: { text: string }): ReactNode {
  return (
    <ClipboardCopy variant="inline-compact" isCode hoverTip="Copy" clickTip="Copied" className="rc-command">
      {text}
    </ClipboardCopy>
  );
}

export function HostLink({ name }: { name: string }): ReactNode {
  return (
    <a className="rc-link" href={linkToHost(name)}>
      {name}
    </a>
  );
}

export function number(count: number): string {
  return count.toLocaleString("en");
}

/** A remedy mixes words and commands, so there is nothing to copy as a whole. */
export function Remedy({ text }: { text: string }): ReactNode {
  return <p className="rc-lines rc-remedy">{text}</p>;
}
