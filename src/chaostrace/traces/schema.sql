CREATE TABLE store_format (version INTEGER NOT NULL);
INSERT INTO store_format VALUES (2);

-- No primary key: DuckDB holds a key's index in memory, and loads it each time that the file is opened.
-- Left to itself, DuckDB compresses long strings little or not at all, and prompts repeat each other.
CREATE TABLE span_records (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_id VARCHAR,
    name VARCHAR NOT NULL,
    start_ns BIGINT NOT NULL,
    end_ns BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    agent VARCHAR,
    component VARCHAR,
    is_error BOOLEAN NOT NULL,
    error VARCHAR,
    input VARCHAR USING COMPRESSION zstd,
    output VARCHAR USING COMPRESSION zstd,
    role VARCHAR NOT NULL,
    attributes JSON NOT NULL USING COMPRESSION zstd,
    events JSON NOT NULL USING COMPRESSION zstd,
    resource JSON NOT NULL,
    scope VARCHAR NOT NULL,
    stored_ns BIGINT NOT NULL,  -- when it was written. Each write has a later time than the one before
    bytes BIGINT NOT NULL  -- about what it takes in memory
);

-- The rows stored from this time on lie in so many small row groups, which are yet to be merged.
CREATE TABLE tail (from_ns BIGINT NOT NULL, row_groups INTEGER NOT NULL);
INSERT INTO tail VALUES (0, 0);

-- A failed call with no result shows its error as the output, since that is what the caller got.
CREATE VIEW spans AS
SELECT trace_id, span_id, parent_id, name, kind, agent, component, start_ns, end_ns, is_error, input,
       coalesce(output, error) AS output, attributes
FROM span_records;
