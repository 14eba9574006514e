// Runs a delayed job that fails once, and prints its result.
const { Queue, QueueEvents, Worker } = require("bullmq");

(async () => {
  const options = { connection: { host: "127.0.0.1", port: Number(process.argv[2]) } };
  const queue = new Queue("sums", options);
  const events = new QueueEvents("sums", options);
  const worker = new Worker("sums", async (job) => {
    if (job.attemptsMade === 0) throw new Error("not yet");
    return job.data.a + job.data.b;
  }, options);
  await events.waitUntilReady();
  const job = await queue.add("sum", { a: 2, b: 3 }, { delay: 50, attempts: 2 });
  console.log(await job.waitUntilFinished(events), (await queue.getWorkers()).length);
  await Promise.all([worker.close(), events.close(), queue.close()]);
})();
