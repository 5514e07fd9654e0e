"""For gdb -x: prints each thread's id and the pcs of its physical frames."""
import gdb

for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, pcs = gdb.newest_frame(), []
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            pcs.append(hex(frame.pc()))
        frame = frame.older()
    print("frames", thread.ptid[1], *pcs)
