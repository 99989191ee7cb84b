//! A controller or a pass, so that one rig can run both.

use std::time::SystemTime;

use super::super::{Action, Controller, Input, Machine, Now, Pass, Status, Summary};

pub enum Either {
    Controller(Box<Controller>),
    Pass(Box<Pass>),
}

impl Either {
    fn machine(&mut self) -> &mut dyn Machine {
        match self {
            Self::Controller(controller) => &mut **controller,
            Self::Pass(pass) => &mut **pass,
        }
    }

    fn controller(&self) -> &Controller {
        let Self::Controller(controller) = self else { panic!("this is a pass") };
        controller
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        self.machine().handle(input, now);
    }

    pub fn poll(&mut self, now: Now) -> Option<Action> {
        self.machine().poll(now)
    }

    pub fn is_done(&self) -> bool {
        match self {
            Self::Controller(controller) => controller.is_done(),
            Self::Pass(pass) => pass.is_done(),
        }
    }

    pub fn gate_is_stale(&self) -> bool {
        match self {
            Self::Controller(controller) => controller.gate_is_stale(),
            Self::Pass(pass) => pass.gate_is_stale(),
        }
    }

    pub fn summary(&self) -> Option<Summary> {
        let Self::Pass(pass) = self else { return None };
        Some(pass.summary())
    }

    pub fn status(&self) -> Status {
        self.controller().status()
    }

    pub fn pending(&self) -> usize {
        self.controller().pending()
    }

    pub fn oldest_pending(&self) -> Option<SystemTime> {
        self.controller().oldest_pending()
    }

    pub fn oldest_unsigned(&self) -> Option<SystemTime> {
        self.controller().oldest_unsigned()
    }
}
