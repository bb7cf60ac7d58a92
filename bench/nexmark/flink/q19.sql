-- Top prices.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, extra STRING, place BIGINT,
  PRIMARY KEY (auction, place) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO results SELECT auction, bidder, price, channel, url, ts, extra, place
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS place FROM bids) WHERE place <= 10;
