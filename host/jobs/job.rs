//! What all lazy jobs have in common.

use std::marker::PhantomData;

use upthrust_kernels::__private::SizeInfo;

use super::{Algorithm, AnyAlgorithm, Outputs, Pipeline};
use crate::launch::Plan;
use crate::slice::{Operation, Region};
use crate::{CallSite, Error, MemoryResource, Result, Stream};

/// Keeps the job traits from being implemented outside this crate.
pub trait Sealed {}

/// A job's operands, and the user's choices of where it runs.
pub struct Call<'a> {
    /// What an error and a profiler show.
    pub(super) site: CallSite,
    /// Those that the call may change come first, since it runs on the stream of the first.
    pub(super) operands: Vec<&'a Region>,
    /// How many of the operands the call may change.
    pub(super) updated: usize,
    pub(super) stream: Option<&'a Stream>,
    pub(super) scratch: Option<&'a dyn MemoryResource>,
    /// What the host has found wrong with the arguments. A lazy job can return that only when it is run.
    error: Option<Box<Error>>,
}

impl<'a> Call<'a> {
    /// A call that reads `operands`.
    #[track_caller]
    pub(crate) fn new(name: &'static str, operands: &[&'a Region]) -> Self {
        let (site, operands) = (CallSite::new(name), operands.into());
        Self { site, operands, updated: 0, stream: None, scratch: None, error: None }
    }

    pub(crate) fn site(&self) -> CallSite {
        self.site
    }

    /// The stream on which the call runs, and to which its result belongs, when it is given no output.
    pub(super) fn home(&self) -> Result<&'a Stream> {
        self.stream.or(self.operands.first().map(|operand| &operand.stream)).ok_or(Error::NoStream)
    }

    /// Starts the call. It runs on the stream of the first output, unless the user has chosen one.
    pub(super) fn begin(&self, outputs: &[&'a Region]) -> Result<Operation<'a>> {
        let stream =
            self.stream.or(outputs.first().map(|output| &output.stream)).map_or_else(|| self.home(), Ok)?;
        Operation::begin(
            self.site,
            stream,
            self.scratch,
            self.operands.iter().chain(outputs).copied(),
            self.updated,
        )
    }
}

/// A call that has yet to be told where its result goes. `R` says what kind of result that is, and of which type.
pub struct Job<'a, R, A = Pipeline> {
    pub(super) call: Call<'a>,
    pub(super) algorithm: A,
    result: PhantomData<R>,
}

impl<R, A> Sealed for Job<'_, R, A> {}

impl<'a, R, A: Algorithm> Job<'a, R, A> {
    /// # Safety
    /// `algorithm` touches only the call's operands and its outputs, and writes valid results of the kind `R`.
    pub(crate) unsafe fn new(call: Call<'a>, algorithm: A) -> Self {
        Self { call, algorithm, result: PhantomData }
    }

    /// # Safety
    /// The job's results are valid as results of the kind `Other`.
    pub(crate) unsafe fn reinterpret<Other>(self) -> Job<'a, Other, A> {
        Job { call: self.call, algorithm: self.algorithm, result: PhantomData }
    }

    /// Erases the type of the job's algorithm.
    pub(crate) fn boxed(self) -> Job<'a, R, AnyAlgorithm>
    where
        A: Send + Sync,
    {
        Job { call: self.call, algorithm: Box::new(self.algorithm), result: PhantomData }
    }

    /// Makes the job fail before it does anything, if `check` has failed.
    pub(crate) fn unless(mut self, check: Result<()>) -> Self {
        self.call.error = check.err().map(Box::new).or(self.call.error);
        self
    }

    /// Gives a built-in's call the name of the method that the user has called.
    pub(crate) fn named(mut self, name: &'static str) -> Self {
        self.call.site.name = name;
        self
    }

    /// Has errors name the caller's line, for a job that was made in a closure, which hides that line.
    #[track_caller]
    pub(crate) fn called_here(mut self) -> Self {
        self.call.site = CallSite::new(self.call.site.name);
        self
    }

    /// Lets the kernels read memory that is not among the pipeline's slices.
    pub(crate) fn reading(mut self, region: &'a Region) -> Self {
        self.call.operands.push(region);
        self
    }

    /// Lets the kernels change memory that is not among the pipeline's slices.
    ///
    /// # Safety
    /// The job has the sole use of the region.
    pub(crate) unsafe fn updating(mut self, region: &'a Region) -> Self {
        self.call.operands.insert(self.call.updated, region);
        self.call.updated += 1;
        self
    }

    pub(crate) fn using_scratch(mut self, resource: Option<&'a dyn MemoryResource>) -> Self {
        self.call.scratch = resource;
        self
    }

    pub(super) fn using_stream(mut self, stream: &'a Stream) -> Self {
        self.call.stream = Some(stream);
        self
    }

    /// The sizes of the result. This refuses what the host can see is wrong, before anything is allocated or queued.
    pub(super) fn sizes(&self) -> Result<SizeInfo> {
        match &self.call.error {
            Some(error) => Err(Error::clone(error)),
            None => self.algorithm.sizes(&self.call),
        }
    }

    /// Plans the job for its own stream's device.
    pub(crate) fn plan(&self, outputs: Outputs<'_>) -> Result<Plan<'static>> {
        self.algorithm.plan(self.call.site, self.call.home()?.device(), &self.sizes()?, outputs)
    }

    /// Plans the job, loads its kernels and queues them.
    ///
    /// # Safety
    /// `operation` began with the job's operands, and `sizes` are the job's. The outputs are of the job's types, are
    /// among the operation's operands or on its stream, and nothing else uses them.
    pub(super) unsafe fn queue(
        &self,
        operation: &Operation<'_>,
        sizes: &SizeInfo,
        outputs: Outputs<'_>,
    ) -> Result<()> {
        if sizes.waits() {
            // SAFETY: the caller vouches for the operation and the outputs, and the new sizes are the job's too.
            return unsafe {
                self.queue(operation, &self.algorithm.run_until_sized(operation, sizes)?, outputs)
            };
        }
        let plan = self.algorithm.plan(operation.site, operation.stream.device(), sizes, outputs)?;
        // SAFETY: the plan touches only the operands, which the job borrows, and the outputs, which the caller vouches
        // for. Any scratch that they name is that of the same operation's counting pass.
        unsafe {
            match outputs.scratch {
                Some(scratch) => operation.run_in(plan, scratch),
                None => operation.run(plan),
            }
        }
    }
}

/// Implements the methods that the traits `Scalar`, `Sequence` and `Effect` share.
macro_rules! job_options {
    ($job:path) => {
        fn with_scratch<'r>(self, resource: &'r dyn $crate::MemoryResource) -> impl $job + 'r
        where
            Self: 'r,
        {
            self.using_scratch(Some(resource))
        }

        fn on<'r>(self, stream: &'r $crate::Stream) -> impl $job + 'r
        where
            Self: 'r,
        {
            self.using_stream(stream)
        }
    };
}

pub(super) use job_options;
