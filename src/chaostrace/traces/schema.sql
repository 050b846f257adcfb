CREATE TABLE store_format (version INTEGER NOT NULL);
INSERT INTO store_format VALUES (1);

-- No primary key: DuckDB holds a key's index in memory, and loads it each time that the file is opened.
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
    input VARCHAR,
    output VARCHAR,
    role VARCHAR NOT NULL,
    attributes JSON NOT NULL,
    events JSON NOT NULL,
    resource JSON NOT NULL,
    scope VARCHAR NOT NULL
);

-- A failed call with no result shows its error as the output, since that is what the caller got.
CREATE VIEW spans AS
SELECT trace_id, span_id, parent_id, name, kind, agent, component, start_ns, end_ns, is_error, input,
       coalesce(output, error) AS output, attributes
FROM span_records;
