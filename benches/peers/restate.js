// payments and flow on Restate's TypeScript SDK.
import http2 from "node:http2";
import * as restate from "@restatedev/restate-sdk";

const account = restate.object({
  name: "Account",
  handlers: {
    async pay(ctx, to) {
      const balance = ((await ctx.get("balance")) ?? 0) - 1;
      ctx.set("balance", balance);
      ctx.objectSendClient(account, String(to)).credit(1);
      return balance;
    },
    async credit(ctx, amount) {
      ctx.set("balance", ((await ctx.get("balance")) ?? 0) + amount);
    },
  },
});

// A plain service is Restate's cheapest way to run stored steps.
const order = restate.service({
  name: "Order",
  handlers: {
    async checkout(ctx, value) {
      for (const name of ["reserve", "charge", "ship"]) {
        value = await ctx.run(name, async () => value + 1);
      }
      return value;
    },
  },
});

http2.createServer(restate.createEndpointHandler({ services: [account, order] })).listen(9080, "127.0.0.1");
