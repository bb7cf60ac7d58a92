-- Expanded bids.
-- Every bid is within a second of its auction's start, so an interval join can forget the bids that a regular join would keep.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts BIGINT, extra STRING,
  itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, opened BIGINT, expires BIGINT, seller BIGINT, category BIGINT,
  auctionExtra STRING)
WITH ('connector' = 'kafka', ${sink});

INSERT INTO results SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra,
  a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category, a.extra AS auctionExtra
FROM bids b JOIN auctions a
  ON b.auction = a.id AND a.happened BETWEEN b.happened - INTERVAL '1' SECOND AND b.happened + INTERVAL '1' SECOND
WHERE a.category = 10;
