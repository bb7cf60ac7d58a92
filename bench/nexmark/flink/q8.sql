-- New users.
CREATE TABLE results (id BIGINT, name STRING, since BIGINT)
WITH ('connector' = 'kafka', ${sink});

CREATE VIEW sellers AS
  SELECT seller, window_start, window_end
  FROM TUMBLE(TABLE auctions, DESCRIPTOR(happened), INTERVAL '10' SECOND) GROUP BY seller, window_start, window_end;

INSERT INTO results SELECT p.id, p.name, CAST(TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', p.window_start) AS BIGINT) * 1000
FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE people, DESCRIPTOR(happened), INTERVAL '10' SECOND)) p
JOIN sellers s ON p.id = s.seller AND p.window_start = s.window_start AND p.window_end = s.window_end;
