// Written by safe4, and loaded through NODE_OPTIONS. It makes fetch obey the proxy variables on a
// Node that ignores NODE_USE_ENV_PROXY. Without it, payments would go round the firewall.
const dispatcher = Symbol.for("undici.globalDispatcher.1");

function proxyFor({ protocol, hostname }) {
  const direct = (process.env.NO_PROXY ?? "")
    .split(",")
    .map((name) => name.trim().replace(/^\*?\./, ""))
    .some((name) => name === "*" || name === hostname || (name && hostname.endsWith(`.${name}`)));
  const proxy = process.env[protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY"];
  return proxy && !direct ? new URL(proxy) : undefined;
}

function tunnel(proxy, path) {
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const headers = { host: path, "proxy-authorization": `Basic ${btoa(login)}` };
  return new Promise((resolve, reject) => {
    require(proxy.protocol === "https:" ? "node:https" : "node:http")
      .request(proxy.origin, { method: "CONNECT", path, headers, setHost: false, agent: false })
      .on("error", reject)
      .on("connect", ({ statusCode }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`the proxy refused a tunnel to ${path} with status ${statusCode}`));
      })
      .end();
  });
}

async function open(target) {
  const net = require("node:net");
  const { once } = require("node:events");
  const [host, secure, proxy] = [target.hostname, target.protocol === "https:", proxyFor(target)];
  const port = Number(target.port) || (secure ? 443 : 80);
  const address = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  let socket = proxy ? await tunnel(proxy, address) : net.connect(port, host);
  if (!proxy) await once(socket, "connect");
  socket.setNoDelay();
  if (secure) {
    socket = require("node:tls").connect({ socket, host, servername: net.isIP(host) ? "" : host });
    await once(socket, "secureConnect");
  }
  return socket;
}

// Node makes its dispatcher when one of fetch's classes is first read, and does not export its class.
if (!process.allowedNodeEnvironmentFlags.has("--use-env-proxy") && globalThis.Headers) {
  const Agent = globalThis[dispatcher]?.constructor;
  if (Agent?.name === "Agent") {
    const connect = (target, done) => open(target).then((socket) => done(null, socket), done);
    globalThis[dispatcher] = new Agent({ connect });
  }
}
