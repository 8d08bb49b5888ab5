/** Light or dark: as the system has it, until the user picks the other. */
import { Store, useStore } from "./store.ts";

const system = matchMedia("(prefers-color-scheme: dark)");
const isDark = new Store(false);

function apply(): void {
  const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  document.documentElement.classList.toggle("pf-v6-theme-dark", theme === "dark");
  isDark.set(theme === "dark");
}

system.addEventListener("change", apply);
apply();

export function useIsDark(): boolean {
  return useStore(isDark, (value) => value);
}

export function switchTheme(): void {
  if (isDark.get() !== system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark.get() ? "light" : "dark");
  apply();
}
