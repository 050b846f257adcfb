CREATE TABLE IF NOT EXISTS benchmarks (
    id INTEGER PRIMARY KEY,
    seed TEXT NOT NULL,  -- as text, because a seed may exceed 64 bits
    profile TEXT NOT NULL,
    model TEXT NOT NULL,
    generated_at REAL NOT NULL,
    UNIQUE (seed, profile, model)
);

CREATE TABLE IF NOT EXISTS attempts (
    benchmark INTEGER NOT NULL REFERENCES benchmarks,
    app TEXT NOT NULL,
    task TEXT NOT NULL,
    condition TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    record TEXT NOT NULL,  -- JSON
    PRIMARY KEY (benchmark, app, task, condition, attempt)
);

CREATE TABLE IF NOT EXISTS diagnoses (
    detector TEXT NOT NULL,
    variant TEXT NOT NULL,
    setting TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    record TEXT NOT NULL,  -- JSON
    PRIMARY KEY (detector, variant, setting, trace_id)
);

CREATE TABLE IF NOT EXISTS experiments (
    id INTEGER PRIMARY KEY,
    command TEXT NOT NULL,  -- run or explore
    subject TEXT NOT NULL,
    ended_at REAL NOT NULL,
    record TEXT NOT NULL  -- the command's JSON
);

PRAGMA user_version = 1;
