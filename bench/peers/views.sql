-- Large mini-batches merge the changes to one order before they reach the join.
SET 'table.exec.mini-batch.size' = '500000';
SET 'table.exec.mini-batch.allow-latency' = '1 s';

CREATE TABLE orders (id STRING PRIMARY KEY NOT ENFORCED, customer STRING, status STRING, cents BIGINT)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'raw', ${orders});

CREATE TABLE customers (id STRING PRIMARY KEY NOT ENFORCED, country STRING)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'raw', ${customers});

CREATE TABLE sales (country STRING, status STRING, n BIGINT, cents BIGINT, PRIMARY KEY (country, status) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '1000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO sales
SELECT c.country, o.status, count(*), sum(o.cents) FROM orders o JOIN customers c ON o.customer = c.id GROUP BY c.country, o.status;
