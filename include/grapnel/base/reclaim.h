/* Gives the kernel back the memory that work has freed. malloc keeps a heap for each thread, and
 * by itself shrinks one only from its end, so each would stay as large as its largest review. */
#pragma once

/* For a thread that has finished a review, a call or a pass, and freed what that held.
 * After ordinary work it does nothing. */
void gr_reclaim_after_work(void);

/* Releases the free pages of every thread's heap. Any thread may call. */
void gr_reclaim_heaps(void);
