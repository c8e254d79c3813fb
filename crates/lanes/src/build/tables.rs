//! Adds to the tables that a program has beside its code: regions, resources, sites and so on.

use spirula_ir::reflect::Resource;

use super::Builder;
use crate::{Backing, Interface, Kernel, Origin, PrintFormat, Program, Region, Site, SiteId};

impl Builder {
    /// Adds a region that the module does not declare, and returns its allocation.
    pub fn new_region(&mut self, backing: Backing) -> u32 {
        self.program.regions.push(Region::new(backing));
        self.program.regions.len() as u32 - 1
    }

    /// The region with this allocation.
    pub fn region_mut(&mut self, allocation: u32) -> &mut Region {
        &mut self.program.regions[allocation as usize]
    }

    /// Adds something that the host must bind, and returns the backing of a region that holds it.
    pub fn add_resource(&mut self, resource: Resource) -> Backing {
        self.program.resources.push(resource);
        Backing::Resource(self.program.resources.len() - 1)
    }

    /// Adds a site, from which the statements that follow then come.
    pub fn add_site(&mut self, site: Site) {
        self.site = SiteId(self.program.sites.len() as u32);
        self.program.sites.push(site);
    }

    /// Adds a cause of undefined values, and returns its [number](Program::origin).
    pub fn add_origin(&mut self, origin: Origin) -> u32 {
        // The scalars of one composite ask one after another, and can share an entry.
        if self.program.origins.last() != Some(&origin) {
            self.program.origins.push(origin);
        }
        Program::FIRST_LISTED_ORIGIN + self.program.origins.len() as u32 - 1
    }

    /// Adds a format, and returns the index by which a [`Print`](crate::StmtKind::Print) names it.
    pub fn add_format(&mut self, format: PrintFormat) -> u32 {
        self.program.formats.push(format);
        self.program.formats.len() as u32 - 1
    }

    /// The formats so far.
    pub fn formats_mut(&mut self) -> &mut [PrintFormat] {
        &mut self.program.formats
    }

    /// What a stage of a draw needs of the stages around it.
    pub fn interface_mut(&mut self) -> &mut Interface {
        &mut self.program.interface
    }

    /// The arguments and addresses of a program that must be a kernel.
    pub fn kernel_mut(&mut self) -> &mut Kernel {
        let kernel = self.program.kernel.as_mut();
        kernel.expect("the program is a kernel")
    }

    /// Tells the unroller to leave the loops of the current site alone.
    pub fn keep_loops_rolled(&mut self) {
        self.program.rolled_loops.push(self.site);
    }
}
