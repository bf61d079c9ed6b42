// Runs reports through node-postgres, as it comes: driver.cjs URL. Each line ends with the route.
const { Client } = require("pg");
const Cursor = require("pg-cursor");

const text = "SELECT region, count(*), sum(amount), avg(amount), max(day) FROM sales WHERE day >= $1 GROUP BY 1 ORDER BY 1";
const values = ["2024-02-01"];

async function main() {
  const client = new Client(process.argv[2]);
  await client.connect();
  const show = async (label, rows) => {
    const route = await client.query("SHOW accel.last_route");
    console.log(label, JSON.stringify(rows), `route=${route.rows[0]["accel.last_route"]}`);
  };
  await show("simple", (await client.query("SELECT avg(amount) FROM sales")).rows);
  await show("parameters", (await client.query(text, values)).rows);
  for (const run of [1, 2]) {
    await show(`named ${run}`, (await client.query({ name: "report", text, values })).rows);
  }
  const cursor = client.query(new Cursor(text, values));
  const pages = [await cursor.read(3), await cursor.read(3)];
  await cursor.close();
  await show("cursor", pages);
  await client.end();
}

main();
