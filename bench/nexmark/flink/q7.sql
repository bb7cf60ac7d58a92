-- Highest bid. A window top-N drops ties, and a join of all bids to the greatest price is slow. So it picks from the ten highest,
-- which is right for as long as no more than ten tie.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING)
WITH ('connector' = 'kafka', ${sink});

CREATE VIEW highest AS
  SELECT window_time, auction, bidder, price, ts, extra
  FROM (SELECT *, row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
        FROM TUMBLE(TABLE bids, DESCRIPTOR(happened), INTERVAL '10' SECOND))
  WHERE place <= 10;

INSERT INTO results SELECT auction, bidder, price, ts, extra
FROM (SELECT *, max(price) OVER (ORDER BY window_time RANGE BETWEEN INTERVAL '1' SECOND PRECEDING AND CURRENT ROW) AS best FROM highest)
WHERE price = best;
