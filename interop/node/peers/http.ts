// Serving on loopback.
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Request, RequestHandler } from "express";

/** Listens on a free loopback port and resolves to that port. */
export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** Answers with the JSON of what `compute` resolves to. Express 4 does not catch rejections itself. */
export function answer(compute: (request: Request) => Promise<unknown>): RequestHandler {
  return (request, response, next) => {
    compute(request).then((result) => response.json(result), next);
  };
}
