-- Bidding statistics.
CREATE TABLE results (`day` BIGINT,
  bids BIGINT, lowBids BIGINT, middleBids BIGINT, highBids BIGINT,
  bidders BIGINT, lowBidders BIGINT, middleBidders BIGINT, highBidders BIGINT,
  auctions BIGINT, lowAuctions BIGINT, middleAuctions BIGINT, highAuctions BIGINT,
  PRIMARY KEY (`day`) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

INSERT INTO results SELECT `day`,
  count(*),
  count(*) FILTER (WHERE price < 10000),
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(*) FILTER (WHERE price >= 1000000),
  count(DISTINCT bidder),
  count(DISTINCT bidder) FILTER (WHERE price < 10000),
  count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  count(DISTINCT auction),
  count(DISTINCT auction) FILTER (WHERE price < 10000),
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM (SELECT *, ts - mod(ts, 86400000) AS `day` FROM bids) GROUP BY `day`;
