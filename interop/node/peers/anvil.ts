// Runs Anvil for as long as this process lives.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const launcher = createRequire(import.meta.url).resolve("@foundry-rs/anvil/bin.mjs");

/** Starts an empty chain on a free loopback port and resolves to its RPC URL. */
export function startAnvil(chainId: number): Promise<string> {
  const options = ["--host", "127.0.0.1", "--port", "0", "--chain-id", String(chainId)];
  const anvil = spawn(process.execPath, [launcher, ...options], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => anvil.kill());
  return new Promise((resolve, reject) => {
    anvil.on("error", reject);
    anvil.on("exit", (code) => reject(new Error(`Anvil exited with status ${code}`)));
    createInterface(anvil.stdout).on("line", (line) => {
      const address = /^Listening on (\S+)/.exec(line)?.[1];
      if (address) resolve(`http://${address}`);
    });
  });
}
