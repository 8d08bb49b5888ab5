import "@patternfly/react-core/dist/styles/base.css";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { followFleet } from "./data/feed.ts";
import "./styles/frame.css";
import "./styles/states.css";
import "./styles/screens.css";

followFleet();
const root = document.getElementById("root");
if (root !== null) createRoot(root).render(<App />);
