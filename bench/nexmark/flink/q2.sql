-- Selection.
CREATE TABLE results (auction BIGINT, price BIGINT)
WITH ('connector' = 'kafka', ${sink});

INSERT INTO results SELECT auction, price FROM bids WHERE mod(auction, 123) = 0;
