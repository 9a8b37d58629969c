package store

const QueueLength = queueLength
