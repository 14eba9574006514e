const { Cluster } = require("ioredis");

async function main() {
  const db = new Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }]);
  const keys = Array.from({ length: 100 }, (_, number) => `day:${number}`);
  await Promise.all(keys.map((key) => db.call("R.SETBIT", key, 7, 1)));
  const counts = await Promise.all(keys.map((key) => db.call("R.COUNT", "k1", 1, key)));
  console.log(String(counts.reduce((sum, count) => sum + count)));
  db.disconnect();
}

main();
