// What building a command costs from Node, beside starting it.
import { spawnSync } from "node:child_process";
import { argv } from "../target/packages/node/index.js";

/** The best of five rounds, in microseconds. @param {() => unknown} action @param {number} times */
function timed(action, times) {
  const rounds = Array.from({ length: 5 }, () => {
    const began = process.hrtime.bigint();
    for (let count = 0; count < times; count++) action();
    return Number(process.hrtime.bigint() - began) / 1000 / times;
  });
  return Math.min(...rounds);
}

const build = () => argv`git diff ${"HEAD"}`;
const [program, ...words] = build();
const [building, starting] = [timed(build, 2000), timed(() => spawnSync(program, words), 50)];
console.log(`Node: building ${building.toFixed(1)} µs, starting ${(starting / 1000).toFixed(2)} ms`);
