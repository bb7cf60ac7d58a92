-- Currency conversion.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price DOUBLE, ts BIGINT, extra STRING)
WITH ('connector' = 'kafka', ${sink});

INSERT INTO results SELECT auction, bidder, price * 908 / 1000e0, ts, extra FROM bids;
