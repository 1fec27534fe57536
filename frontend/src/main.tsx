import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { HashRouter } from "react-router-dom";
import { queries } from "./api/client";
import { followAddress, followTheme, stayInView } from "./shell/airflow";
import { Shell } from "./shell/Shell";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/content.css";

followTheme();
followAddress();
stayInView();
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <HashRouter future={{ v7_relativeSplatPath: true, v7_startTransition: false }}>
      <Shell />
    </HashRouter>
  </QueryClientProvider>,
);
