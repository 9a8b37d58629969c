package api

// Version is that of the tools and routes, as OpenAPI, MCP and server.json state it.
const Version = "1.0.0"

// Overview tells a person or a model what this server is for.
const Overview = "safe4 is a payment firewall. Before paying for anything, ask safe4_authorize, and pay only on ALLOW. Every decision is recorded in an audit chain."
