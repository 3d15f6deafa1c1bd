// The shape of the data that memprof puts in the page. A series has a number for each slice of the run.

/** @typedef {import("./selection.js").Choice} Choice */

/**
 * @typedef {object} Heat
 * @property {number} rowBytes
 * @property {number} peak The cost of the hottest cell.
 * @property {{address: string, cells: string}[]} rows Only those that were touched. A cell is a
 *     base-36 digit that grows with the square root of its cost.
 *
 * @typedef {{name: string, cost: number, callers: Caller[]}} Caller Over the whole run.
 *
 * @typedef {object} DataObject
 * @property {string} name
 * @property {boolean} isData False for a stand-in such as [no access].
 * @property {number} blocks
 * @property {number} bytes
 * @property {Heat} [byAddress] Only the costliest objects have these two.
 * @property {Heat} [byPageOffset]
 * @property {Caller[]} [callers] The functions that touch it, if the recording has call paths.
 *
 * @typedef {{file: number, number: number}} Place A line of one of the page's `files`.
 *
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {boolean} isFound
 * @property {boolean} isNewer It has been written since the recording was.
 * @property {{number: number, text: string}[]} lines Those at and around each Place, in order.
 *
 * @typedef {object} Leaf The samples of one object, field and source line.
 * @property {number} object
 * @property {string} field
 * @property {string} line
 * @property {string} function
 * @property {Place} [place]
 * @property {number[]} cost A series.
 * @property {number[]} samples A series.
 * @property {number[]} [lost] A series: waiting and page faults, if the event has `waiting`.
 * @property {number} [layout]
 * @property {number} [member] Which of the layout's fields.
 *
 * @typedef {object} Latency
 * @property {number} object The first object without heat maps stands for all such.
 * @property {number} level
 * @property {number} bucket Two for each power of two, from 1.
 * @property {number[]} samples A series.
 * @property {number[]} weights A series: the periods of those samples, which is what they stand for.
 *
 * @typedef {{name: string, type: string, offset: number, size: number, isOpen: boolean}} Field
 *     An open one is an array that runs on beyond its struct.
 *
 * @typedef {object} Layout
 * @property {string} name
 * @property {number} size
 * @property {Field[]} fields
 *
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {string} source
 * @property {string} unit
 * @property {string} latencyUnit
 * @property {string[]} header
 * @property {{share: number, faults: number[], verdict: string}} [waiting]
 * @property {number} [accessCost] With a timer, the time at instructions that touch memory.
 * @property {boolean} showsSharing The cost of contended lines is a part of its cost.
 * @property {DataObject[]} objects Costliest first.
 * @property {Leaf[]} leaves
 * @property {string[]} levels
 * @property {Latency[]} latencies
 * @property {Layout[]} layouts
 *
 * @typedef {object} LineUse What one thread did to some bytes, from one place in the code.
 * @property {number} tid
 * @property {number} offset
 * @property {number} width 0 if unknown.
 * @property {boolean} locked
 * @property {number} loads
 * @property {number} stores
 * @property {number} seen
 * @property {string} object
 * @property {string} field
 * @property {string} code
 * @property {Place} [place]
 *
 * @typedef {object} ContendedLine
 * @property {string} address
 * @property {string} object
 * @property {number[]} cost A series, which may end early.
 * @property {number} samples
 * @property {number} hitm
 * @property {"false-sharing" | "true-sharing" | "both" | "unclear"} verdict
 * @property {string} remedy
 * @property {LineUse[]} uses
 * @property {number} usesLeftOut
 *
 * @typedef {object} Sharing
 * @property {boolean} conclusive
 * @property {string} summary
 * @property {number} falseCost Of all lines that are falsely shared.
 * @property {number} lineBytes
 * @property {ContendedLine[]} lines Costliest first.
 * @property {number} linesLeftOut
 *
 * @typedef {object} Advice
 * @property {string} kind
 * @property {string} object
 * @property {string} subject
 * @property {string} gain
 * @property {string} evidence
 * @property {string} change
 * @property {string[]} code
 * @property {boolean} canTry
 *
 * @typedef {{items: Advice[], whyNone: string}} Advising Best first.
 *
 * @typedef {object} ReportData
 * @property {"report"} kind
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {number} durationNs
 * @property {SampledEvent[]} events
 * @property {Sharing} sharing
 * @property {Advising} advising
 * @property {SourceFile[]} files
 */

/**
 * @typedef {object} Change
 * @property {string} name
 * @property {string} remark
 * @property {number} before
 * @property {number} after
 * @property {string} change
 * @property {string} interval
 * @property {string} doubt Why it is not told from noise; empty if it is.
 *
 * @typedef {{event: string, unit: string, total: Change, rows: Change[], rowsLeftOut: number}} ChangeTable
 *
 * @typedef {{outcome: string, sentence: string, reason: string, details: string[]}} Finding
 *     Only an inconclusive one has a reason.
 *
 * @typedef {object} Verdict
 * @property {string} outcome
 * @property {string} headline
 * @property {Finding[]} findings Worst first.
 * @property {number} findingsLeftOut
 *
 * @typedef {object} DiffData
 * @property {"diff"} kind
 * @property {string} title
 * @property {string[]} facts
 * @property {string} heading
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {ChangeTable[]} tables
 * @property {Verdict} [verdict]
 */
