// payments and flow on DBOS. It has no entities, so a payment is a workflow whose one step changes two rows.
import http from "node:http";
import { json } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";
import pg from "pg";

const url = process.argv[2];
const pool = new pg.Pool({ connectionString: url });
await pool.query("CREATE TABLE accounts (key bigint PRIMARY KEY, balance bigint NOT NULL)");

// The rows are locked in the order of their keys, so that two payments cannot deadlock.
const PAY = `INSERT INTO accounts SELECT key, sum(change) FROM (VALUES ($1::bigint, -1), ($2::bigint, 1)) AS changes (key, change)
  GROUP BY key ORDER BY key ON CONFLICT (key) DO UPDATE SET balance = accounts.balance + excluded.balance RETURNING key, balance`;

const pay = DBOS.registerWorkflow(
  (from, to) =>
    DBOS.runStep(
      async () => {
        const { rows } = await pool.query({ name: "pay", text: PAY, values: [from, to] });
        return Number(rows.find((row) => row.key === from).balance);
      },
      { name: "pay" },
    ),
  { name: "pay" },
);

const checkout = DBOS.registerWorkflow(
  async (value) => {
    for (const name of ["reserve", "charge", "ship"]) {
      value = await DBOS.runStep(async () => value + 1, { name });
    }
    return value;
  },
  { name: "checkout" },
);

DBOS.setConfig({ name: "peer", systemDatabaseUrl: url, logLevel: "error" });
await DBOS.launch();

const server = http.createServer(async (request, response) => {
  const [, service, key] = request.url.split("/");
  // wrk closes its connections in the middle of requests.
  const body = await json(request).catch(() => null);
  if (body !== null) {
    response.end(JSON.stringify(await (service === "Account" ? pay(key, body) : checkout(body))));
  }
});
server.listen(0, "127.0.0.1", () => console.log(`listening on 127.0.0.1:${server.address().port}`));
