/** The build gathers each imported style sheet into `main.css`. */
declare module "*.css";
