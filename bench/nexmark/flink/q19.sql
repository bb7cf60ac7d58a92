-- Top prices.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, extra STRING, `rank` BIGINT,
  PRIMARY KEY (auction, `rank`) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO results SELECT auction, bidder, price, channel, url, ts, extra, `rank`
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS `rank` FROM bids) WHERE `rank` <= 10;
