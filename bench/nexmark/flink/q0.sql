-- Pass-through.
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT, extra STRING)
WITH ('connector' = 'kafka', ${sink});

INSERT INTO results SELECT auction, bidder, price, ts, extra FROM bids;
