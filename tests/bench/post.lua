-- For wrk: POSTs the file named by the first argument.
function init(arguments)
    wrk.method = "POST"
    wrk.body = assert(io.open(arguments[1])):read("*a")
    wrk.headers["Content-Type"] = "application/json"
end

function done(summary, latency)
    local e = summary.errors
    print(string.format("RESULT %d %d %d %d", summary.requests, e.connect + e.read + e.write + e.status + e.timeout,
                        summary.duration, latency:percentile(99)))
end
