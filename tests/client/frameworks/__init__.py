"""The same scripted agent in each framework.

`run(calls, refund, state, **options)` builds it anew, and starts it or resumes it from `state`. It returns what the
model was told and, if the agent paused, a state that can be pickled.

`tell_kettle(**options)` plays the kettle story, in which the model first tries to refund without reading the order. It
returns what the model was told of each call.
"""
