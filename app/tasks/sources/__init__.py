"""Where did it start?

A question passes through these modules in turn.

    incidents, alerted   Windows and tables as `Incident`s; the nodes that raised the alarm
    observed             Signals or incidents as the checked tensors that the network takes
    query                The network's inputs, and from its outputs the `answer`

`query` calls on these:

    new_services         Services that the network has no place for
    upstream             Narrowing the ranking to what could have caused the alert
    silence              A source that stopped reporting
    findings             The measurement, time and readings that gave a source away
    explanation          Each node's own cause, and its path to the alert

The rest are the interfaces that `definition` lists, as in every task: `request` and `wire` for
`/v1`, with the charts of `series`; `tensors` for `/v2`; `commands` and its `columns` for the
command line; and `remote` for the client.
"""
