-- Last bid.
SET 'table.exec.deduplicate.mini-batch.compact-changes-enabled' = 'true';

CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, extra STRING,
  PRIMARY KEY (auction, bidder) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO results SELECT auction, bidder, price, channel, url, ts, extra
FROM (SELECT *, row_number() OVER (PARTITION BY auction, bidder ORDER BY happened DESC) AS place FROM bids) WHERE place = 1;
