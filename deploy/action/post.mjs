import { post } from "./steps.mjs";

await post();
