// Package store keeps all that must outlive the process: the journal of messages,
// the engine's state, the outbox of results and the rejects. It holds them
// within a disk limit, and heals what a power cut or a failing card has damaged.
//
// Append belongs to the intake goroutine. Journal, Forget, Get, Put, Delete, Drop, Scan, Stage, Refuse,
// Publish, Checkpoint, WantsCheckpoint, SetSinks and Relieve belong to the engine's. Each Queue
// belongs to its sink's. The rest is safe anywhere.
//
// After any error but stream.ErrDamaged, or ErrFull from Append, the store is void: Close it and Open it again.
//
// Where to look:
//
//	journal, segment                  the journal, in plain files
//	state, buffer, undo, checkpoint   the engine's state, and how it returns to a checkpoint
//	stage, batch, queue, fresh        results on their way into the outbox and out of it
//	rejects*                          what was refused
//	ledger                            how far all of those have got
//	usage, ladder, coarsen, room      the disk limit, and a disk that is full
//	tree*                             Badger, behind a few calls
//	heal, tables, logs, salvage       damaged files; then recover brings the parts into agreement
package store
