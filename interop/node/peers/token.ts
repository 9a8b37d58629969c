// Compiles TestDollar.sol.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import solc from "solc";
import type { Abi, Hex } from "viem";

export interface Contract {
  abi: Abi;
  bytecode: Hex;
}

interface CompilerOutput {
  errors?: { formattedMessage: string }[];
  contracts?: { token?: { TestDollar: { abi: Abi; evm: { bytecode: { object: string } } } } };
}

const { resolve } = createRequire(import.meta.url);

function read(path: string): string {
  return readFileSync(resolve(path), "utf8");
}

export function compileToken(): Contract {
  const input = {
    language: "Solidity",
    sources: { token: { content: read("./TestDollar.sol") } },
    settings: {
      // Pinned, since the compiler's default can be newer than Anvil's.
      evmVersion: "cancun",
      optimizer: { enabled: true },
      outputSelection: { token: { TestDollar: ["abi", "evm.bytecode.object"] } },
    },
  };
  const output: CompilerOutput = JSON.parse(
    solc.compile(JSON.stringify(input), { import: (path: string) => ({ contents: read(path) }) }),
  );
  const compiled = output.contracts?.token?.TestDollar;
  if (!compiled) throw new Error(output.errors?.map((error) => error.formattedMessage).join("\n"));
  return { abi: compiled.abi, bytecode: `0x${compiled.evm.bytecode.object}` };
}
