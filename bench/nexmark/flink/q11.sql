-- User sessions.
CREATE TABLE results (bidder BIGINT, bids BIGINT, since BIGINT, ended BIGINT)
WITH ('connector' = 'kafka', ${sink});

INSERT INTO results SELECT bidder, count(*), min(ts), max(ts) + 10000
FROM SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(happened), INTERVAL '10' SECOND) GROUP BY bidder, window_start, window_end;
