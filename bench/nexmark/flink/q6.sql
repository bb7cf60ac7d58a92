-- Average selling price by seller. Flink's OVER takes no updates, so a top-N picks each seller's last ten auctions.
-- No auction lasts a second, so an interval join can forget the bids that a regular join would keep.
CREATE TABLE results (seller BIGINT, price BIGINT,
  PRIMARY KEY (seller) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

CREATE VIEW winning AS
  SELECT a.id, a.seller, a.expires, max(b.price) AS price FROM auctions a JOIN bids b
    ON a.id = b.auction AND b.happened BETWEEN a.happened AND a.happened + INTERVAL '1' SECOND AND b.ts <= a.expires
  GROUP BY a.id, a.seller, a.expires;

INSERT INTO results SELECT seller, avg(price)
FROM (SELECT *, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS place FROM winning)
WHERE place <= 10 GROUP BY seller;
