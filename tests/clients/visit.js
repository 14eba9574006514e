// Adds one visit through the Node client that is named, and prints how many there are.
const [port, name, id] = process.argv.slice(2);

const visits = {
  async ioredis() {
    const db = new (require("ioredis"))(Number(port));
    await db.multi().rpush("visits", name).hset("ids", name, id).zadd("ranks", id, name).exec();
    await db.call("R.SETBIT", "seen", id, 1);
    db.defineCommand("seen", { numberOfKeys: 1, lua: "return redis.call('R.BITCOUNT', KEYS[1])" });
    console.log(await db.seen("seen"));
    await db.quit();
  },

  async "node-redis"() {
    const db = await require("redis").createClient({ url: `redis://127.0.0.1:${port}` }).connect();
    await db.multi().rPush("visits", name).hSet("ids", name, id).zAdd("ranks", { score: id, value: name }).exec();
    await db.sendCommand(["R.SETBIT", "seen", id, "1"]);
    console.log(await db.sendCommand(["R.BITCOUNT", "seen"]));
    await db.close();
  },
};

visits[name]();
