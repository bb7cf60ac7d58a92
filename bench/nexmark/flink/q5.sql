-- Hot items. A window top-N drops ties, so the counts are joined to their greatest.
CREATE TABLE results (since BIGINT, auction BIGINT, bids BIGINT)
WITH ('connector' = 'kafka', ${sink});

CREATE VIEW counts AS
  SELECT window_start, window_end, auction, count(*) AS n
  FROM HOP(TABLE bids, DESCRIPTOR(happened), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY window_start, window_end, auction;

INSERT INTO results SELECT CAST(TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', c.window_start) AS BIGINT) * 1000, c.auction, c.n
FROM counts c JOIN (SELECT window_start, window_end, max(n) AS n FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.n = m.n;
