%% ping-pong, thread-ring and fib, with the same sums as the Rust versions.
-module(savina).
-export([main/1]).

-define(NODES, 100).

%% Prints the sum, the nanoseconds and the milliseconds of CPU time of a run that follows a warm-up.
main([Workload, WarmUpSize, Size]) ->
    run(Workload, list_to_integer(WarmUpSize)),
    {Sum, Elapsed, Cpu} = run(Workload, list_to_integer(Size)),
    io:format("~b ~b ~b~n", [Sum, Elapsed, Cpu]),
    halt().

run("ping-pong", RoundTrips) ->
    Returner = spawn(fun returner/0),
    timed(fun() -> serve(Returner, 1, RoundTrips, 0) end);
run("thread-ring", Hops) ->
    Main = self(),
    [First | Rest] = Nodes =
        [spawn(fun() -> receive Next -> station(Position, Next, Main) end end)
         || Position <- lists:seq(1, ?NODES)],
    [Node ! Next || {Node, Next} <- lists:zip(Nodes, Rest ++ [First])],
    timed(fun() -> First ! {Hops, 0}, receive Sum -> Sum end end);
run("fib", N) ->
    Main = self(),
    timed(fun() -> spawn(fun() -> fib(N, Main) end), receive Value -> Value end end).

timed(Work) ->
    {CpuBefore, _} = statistics(runtime),
    Before = erlang:monotonic_time(nanosecond),
    Sum = Work(),
    After = erlang:monotonic_time(nanosecond),
    {CpuAfter, _} = statistics(runtime),
    {Sum, After - Before, CpuAfter - CpuBefore}.

serve(_, Number, Last, Sum) when Number > Last ->
    Sum;
serve(Returner, Number, Last, Sum) ->
    Returner ! {self(), Number},
    receive Returned -> serve(Returner, Number + 1, Last, Sum + Returned) end.

returner() ->
    receive {Server, Number} -> Server ! Number end,
    returner().

station(Position, Next, Main) ->
    receive
        {0, Sum} -> Main ! Sum;
        {HopsLeft, Sum} -> Next ! {HopsLeft - 1, Sum + Position}
    end,
    station(Position, Next, Main).

fib(N, Parent) when N =< 2 ->
    Parent ! 1;
fib(N, Parent) ->
    Self = self(),
    spawn(fun() -> fib(N - 1, Self) end),
    spawn(fun() -> fib(N - 2, Self) end),
    receive First -> receive Second -> Parent ! First + Second end end.
