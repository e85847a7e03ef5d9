# Write tmerge.json: checksums of the intervals that survival::tmerge builds from pbcseq.
# Run in this directory: Rscript tmerge.R
library(survival)

subjects <- pbcseq[!duplicated(pbcseq$id), c("id", "futime", "status")]
rows <- tmerge(subjects[c("id", "futime")], subjects, id = id, cause = event(futime, status))
rows <- tmerge(
  rows, pbcseq, id = id,
  ascites = tdc(day, ascites), bili = tdc(day, bili), chol = tdc(day, chol),
  alk.phos = tdc(day, alk.phos), platelet = tdc(day, platelet), stage = tdc(day, stage)
)

# Each value is weighted by its row number, so that a value in another row changes the sum.
checksums <- lapply(rows[-2], function(values) list(
  missing = sum(which(is.na(values))),
  observed = sum(as.numeric(values) * seq_along(values), na.rm = TRUE)
))
jsonlite::write_json(checksums, "tmerge.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
