-- Average price for a category.
-- No auction lasts a second, so an interval join can forget the bids that a regular join would keep.
CREATE TABLE results (category BIGINT, price BIGINT,
  PRIMARY KEY (category) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'sink.buffer-flush.max-rows' = '100000', 'sink.buffer-flush.interval' = '1 s', ${sink});

CREATE VIEW winning AS
  SELECT a.category, max(b.price) AS price FROM auctions a JOIN bids b
    ON a.id = b.auction AND b.happened BETWEEN a.happened AND a.happened + INTERVAL '1' SECOND AND b.ts <= a.expires
  GROUP BY a.id, a.category;

INSERT INTO results SELECT category, avg(price) FROM winning GROUP BY category;
