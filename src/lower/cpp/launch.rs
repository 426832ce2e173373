//! Instantiates a kernel for what a launch hands it, and lays its arguments out in the outermost frame.

use super::Frame;
use crate::ir::{Builtin, Decl, Name};
use crate::lower::Evaluator;
use crate::lower::handed::{Argument, CUTE, Chosen, Concrete, Handed, TENSOR_MAP};
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Entity, Found, Scope, Want};
use crate::machine::block::{Allocation, Contents, Device, MAX_ALLOCATIONS, Program, Value};
use crate::program::{Code, Gap, Outcome, PRIVATE_BASE, Shadow, Space, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

/// Of a longer array in an argument, nothing is known.
const MAX_ELEMENTS: u32 = 256;
const CLOSURE_ALIGNMENT: u32 = 16;

impl<'a> Evaluator<'a> {
    pub fn prepare_kernel(
        &mut self,
        (namespace, kernel, launch): (Name, &'a Decl, Span),
        template: &[Argument<'_>],
        arguments: &[Argument<'_>],
        device: &mut Device,
    ) -> Outcome<Program> {
        self.refuel();
        let scope = self.namespace_scope(namespace);
        let mut given = Vec::new();
        for (param, handed) in kernel.head().template.iter().zip(template) {
            given.push(
                self.entity_for(scope, handed)?
                    .ok_or_else(|| Stop::from(Gap::UnknownArgument(param.name)).at(kernel.name_span))?,
            );
        }
        let function = self.instantiate_function(Found { decl: kernel, scope }, &given)?;
        let (mut frame, mut slots) = (self.outermost_frame(scope), Vec::new());
        let types = self.function(function).params.clone();
        for (index, (param, &ty)) in super::function::spread(kernel, types.len()).zip(&types).enumerate() {
            let offset = self.reserve(&mut frame, self.referent(ty))?;
            self.lay(
                (device, &mut frame),
                offset,
                self.referent(ty),
                arguments.get(index).unwrap_or(&Handed::Unknown),
                (param.name, param.span),
            )?;
            let scalar = self.scalar(ty).filter(|_| !self.is_reference(ty));
            slots.push(scalar.map_or(Code::Local(offset), |int| Code::Local(offset).load(int, param.span)));
        }
        // The faults of a kernel that stands for a library's call are those of that call.
        let site = if kernel.span.is_in_pack() { launch } else { Span::default() };
        Ok(Program { code: Code::Call(function, slots, site), frame_size: frame.size })
    }

    /// `None` if the host code does not say what it is.
    fn entity_for(&mut self, scope: Scope, handed: &Argument<'_>) -> Outcome<Option<Entity<'a>>> {
        let each = |this: &mut Self, items: &[Argument<'_>]| {
            items.iter().map(|item| this.entity_for(scope, item)).collect::<Outcome<Option<Vec<_>>>>()
        };
        Ok(Some(match handed {
            Handed::Leaf(Concrete::Number(value, _)) => Entity::integer(*value, Type::LONG),
            Handed::Leaf(Concrete::Flag(value, _)) => Entity::integer((*value).into(), Type::BOOL),
            Handed::Leaf(Concrete::Type(chosen)) => Entity::Type(self.chosen_type(*chosen)),
            Handed::Builtin(builtin) => Entity::Type(self.types.builtin(*builtin)),
            Handed::List(items) => return Ok(each(self, items)?.map(|items| Entity::Pack(items.into()))),
            Handed::PointerTo(target) => match self.entity_for(scope, target)? {
                Some(Entity::Type(target)) => Entity::Type(self.pointer_to(target)),
                _ => return Ok(None),
            },
            Handed::Closure(lambda, namespace, records) => {
                let [aliases, captures] = records.each_ref().map(|record| self.types_for(scope, record));
                Entity::Type(self.host_closure((lambda, *namespace), aliases, &captures)?)
            }
            Handed::Class { namespace, outer, name, arguments } => {
                let home = match outer.as_ref().map(|outer| self.entity_for(scope, outer)).transpose()? {
                    Some(Some(Entity::Type(outer))) => self.class_definition(outer).map_or(scope, |class| class.scope),
                    _ if *namespace == "" => scope,
                    _ => self.namespace_scope(*namespace),
                };
                match (self.lookup(home, *name, Want::Type), each(self, arguments)?) {
                    (Ok(Some(Entity::Template(template))), Some(given)) if !given.is_empty() || *namespace == CUTE => {
                        self.instantiate_with(template, given)?
                    }
                    (Ok(Some(entity @ Entity::Type(_))), _) => entity,
                    (Ok(Some(entity @ Entity::Template(_))), Some(_)) => entity,
                    (_, Some(given)) if let Ok(Some(Entity::Functions(all))) = self.lookup(home, *name, Want::Any) => {
                        self.as_argument(all, given)
                    }
                    _ => Entity::Type(Type::UNKNOWN),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn types_for(&mut self, scope: Scope, record: &Argument<'_>) -> Vec<(Name, Type)> {
        let Handed::Record(fields) = record else { return Vec::new() };
        let of = |(name, handed): &(Name, Argument<'_>)| match self.entity_for(scope, handed) {
            Ok(Some(Entity::Type(ty))) if self.size_of(ty).is_ok() => (*name, ty),
            _ => (*name, Type::UNKNOWN),
        };
        fields.iter().map(of).collect()
    }

    pub(super) fn chosen_type(&mut self, Chosen { bytes, builtin }: Chosen) -> Type {
        let global = self.namespace_scope(Name::new(""));
        match (builtin, bytes) {
            (Some(builtin), _) => self.types.builtin(builtin),
            (None, 2) if let Ok(Entity::Type(half)) = self.resolve_name(global, Name::new("__half")) => half,
            (None, 1 | 2) => self.types.builtin(Builtin::Int { bits: 8 * bytes, signed: false }),
            (None, _) => self.types.builtin(Builtin::Float { bits: if bytes == 8 { 64 } else { 32 } }),
        }
    }

    fn lay(
        &mut self,
        (device, frame): (&mut Device, &mut Frame),
        offset: u32,
        ty: Type,
        handed: &Argument<'_>,
        (name, span): (Name, Span),
    ) -> Outcome<()> {
        let leaf = if let Handed::Leaf(leaf) = handed { Some(*leaf) } else { None };
        let number = match leaf {
            Some(Concrete::Number(value, shadow)) => Some((value, shadow)),
            Some(Concrete::Flag(value, shadow)) => Some((value.into(), shadow)),
            _ => None,
        };
        let value = match (self.kind(ty), leaf, number) {
            (Kind::Class(_), ..) if let Handed::List(items) = handed => {
                let parts = self.tuple_items(ty)?.map_or_else(|| self.parts(ty), Ok)?;
                for (index, (part, distance)) in parts.into_iter().enumerate() {
                    let item = items.get(index).unwrap_or(&Handed::Unknown);
                    self.lay((device, frame), offset + distance, part, item, (name, span))?;
                }
                return Ok(());
            }
            (Kind::Class(_), ..) => {
                for field in self.fields(ty)? {
                    // What is built from one number, such as a `half`, holds data.
                    let data = Handed::Leaf(Concrete::Real(None));
                    let part = handed
                        .field(field.decl.name.as_str())
                        .filter(|_| !field.decl.traits.bit_field)
                        .unwrap_or(if matches!(leaf, Some(Concrete::Real(_))) { &data } else { &Handed::Unknown });
                    self.lay((device, frame), offset + field.offset, field.ty, part, (name, span))?;
                }
                return Ok(());
            }
            (Kind::Array(element, length), ..) => {
                let (size, items) =
                    (self.size_of(element)?, if let Handed::List(items) = handed { items.as_slice() } else { &[] });
                for at in 0..length.min(MAX_ELEMENTS) {
                    self.lay(
                        (device, frame),
                        offset + at * size,
                        element,
                        items.get(at as usize).unwrap_or(&Handed::Unknown),
                        (name, span),
                    )?;
                }
                return Ok(());
            }
            (Kind::Closure(number), ..) => {
                let (captures, room) = (self.host_captures(number), frame.size.next_multiple_of(CLOSURE_ALIGNMENT));
                let end =
                    captures.last().map_or(Ok(8), |&(_, distance, ty)| self.size_of(ty).map(|size| distance + size))?;
                frame.size = room + end;
                for (name, distance, ty) in captures {
                    let capture = handed.field(name.as_str()).unwrap_or(&Handed::Unknown);
                    self.lay((device, frame), room + distance, ty, capture, (name, span))?;
                }
                Value::uniform(PRIVATE_BASE + i64::from(room), Shadow::CLEAN)
            }
            // A kernel only reads a tensor map, so each thread may have its own.
            (Kind::Pointer(_), ..)
                if let Handed::PointerTo(map) = handed
                    && let Entity::Type(class) = self.resolve_name(frame.scope, Name::new(TENSOR_MAP))? =>
            {
                let room = self.reserve(frame, class)?;
                self.lay((device, frame), room, class, map, (name, span))?;
                Value::uniform(PRIVATE_BASE + i64::from(room), Shadow::CLEAN)
            }
            (
                Kind::Pointer(_) | Kind::Int(IntType { bits: 64, .. }),
                Some(Concrete::Pointer { allocation, offset, shadow, .. }),
                _,
            ) => Device::pointer(&device.allocations, allocation, offset, shadow),
            (Kind::Pointer(_), ..) if matches!(handed, Handed::Null) || matches!(number, Some((0, _))) => {
                Value::default()
            }
            (Kind::Pointer(target), ..) if device.allocations.len() < MAX_ALLOCATIONS / 2 => {
                let mut allocation =
                    Allocation::new(name, span, Space::Global, None, self.size_of(target).unwrap_or(1).into());
                allocation.contents = Contents::Given;
                device.allocations.push(allocation);
                Device::pointer(&device.allocations, device.allocations.len() - 1, 0, Shadow::MADE_UP)
            }
            (Kind::Bool, _, Some((value, shadow))) => Value::uniform((value != 0).into(), shadow),
            (Kind::Int(int) | Kind::Enum(_, int), _, Some((value, shadow))) => Value::uniform(
                int.wrap(value),
                shadow | device.watch_narrowing(&Value::uniform(value, shadow), int, span),
            ),
            (Kind::Float(bits), Some(Concrete::Real(Some(real))), _) => {
                Value::uniform(self.real(real, bits).and_then(|code| code.constant()).unwrap_or(0), Shadow::MADE_UP)
            }
            (Kind::Float(_), ..) | (_, Some(Concrete::Real(_)), _) => Value::unknown(Shadow::CLEAN),
            (Kind::Unknown, ..) => {
                let handle = if number.is_some() { Shadow::CLEAN } else { Shadow::HANDLE };
                Value::uniform(0, device.unknown(&Gap::UnknownTypeOf(name), span) | handle)
            }
            _ => Value::uniform(0, device.unknown(&Gap::UnknownArgument(name), span)),
        };
        device.add_argument(offset, self.scalar(ty).unwrap_or(IntType::U8), value);
        Ok(())
    }
}
