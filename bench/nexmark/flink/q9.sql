-- Winning bids.
-- No auction lasts a second, so an interval join can forget the bids that a regular join would keep.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING,
  itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, opened BIGINT, expires BIGINT, seller BIGINT, category BIGINT,
  auctionExtra STRING,
  PRIMARY KEY (auction) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

CREATE VIEW offers AS
  SELECT b.auction, b.bidder, b.price, b.ts, b.extra,
    a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category, a.extra AS auctionExtra
  FROM auctions a JOIN bids b
    ON a.id = b.auction AND b.happened BETWEEN a.happened AND a.happened + INTERVAL '1' SECOND AND b.ts <= a.expires;

INSERT INTO results
SELECT auction, bidder, price, ts, extra, itemName, description, initialBid, reserve, opened, expires, seller, category, auctionExtra
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS place FROM offers) WHERE place = 1;
