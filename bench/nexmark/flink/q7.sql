-- Highest bid. A window top-N drops ties, and a join of all bids to the greatest price is slow. So only the ten highest are joined,
-- which is right for as long as no more than ten tie.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING)
WITH ('connector' = 'kafka', ${sink});

CREATE VIEW highest AS
  SELECT window_start, window_end, auction, bidder, price, ts, extra
  FROM (SELECT *, row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
        FROM TUMBLE(TABLE bids, DESCRIPTOR(happened), INTERVAL '10' SECOND))
  WHERE place <= 10;

INSERT INTO results SELECT b.auction, b.bidder, b.price, b.ts, b.extra
FROM highest b JOIN (SELECT window_start, window_end, max(price) AS price FROM highest GROUP BY window_start, window_end) m
  ON b.window_start = m.window_start AND b.window_end = m.window_end AND b.price = m.price;
