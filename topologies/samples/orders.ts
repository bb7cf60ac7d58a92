/** Statements, for SQLite or PostgreSQL, that make 50 customers and `count` orders in the month that starts on `firstDay`. */
export function generateOrders(firstDay: string, count: number): string[] {
  if (!/^\d{4}-\d\d-01$/.test(firstDay)) throw new Error(`${firstDay} is not the first day of a month.`)
  const numbers = (last: number): string =>
    `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${last})`
  return [
    'drop table if exists orders',
    'drop table if exists customers',
    'create table customers (id integer primary key, name text not null)',
    'create table orders (id integer primary key, customer_id integer not null, placed_on text not null, cents integer)',
    `insert into customers ${numbers(50)} select i, 'Customer ' || i from n`,
    `insert into orders ${numbers(count)}
     select i, 1 + i % 50, '${firstDay.slice(0, 8)}' || (10 + i % 19), 500 + i % 997 * 31 from n`,
  ]
}
