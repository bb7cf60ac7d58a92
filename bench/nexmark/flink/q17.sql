-- Auction statistics.
CREATE TABLE results (auction BIGINT, `day` BIGINT, bids BIGINT, lowBids BIGINT, middleBids BIGINT, highBids BIGINT,
  minPrice BIGINT, maxPrice BIGINT, avgPrice BIGINT, sumPrice BIGINT,
  PRIMARY KEY (auction, `day`) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO results SELECT auction, `day`,
  count(*),
  count(*) FILTER (WHERE price < 10000),
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(*) FILTER (WHERE price >= 1000000),
  min(price), max(price), avg(price), sum(price)
FROM (SELECT *, ts - mod(ts, 86400000) AS `day` FROM bids) GROUP BY auction, `day`;
